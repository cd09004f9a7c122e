# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m2f3c6fc3:
  in: "subagents/agent.py Agent.perform"
  was: "inspect.signature(tool.function).bind(**arguments)"
  now: "pass"
  matters: A call with wrong arguments is no longer refused before approval is asked and the tool is called.
