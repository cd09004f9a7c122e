from delegate_check.engine.common.suites import Suite

SUITE = Suite(uses=("executor", "sandbox"))
