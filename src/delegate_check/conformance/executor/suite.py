from ..suites import Suite
from .convergence import Converge
from .declaration import HOOKS
from .dispatching import Dispatch
from .expectations import Expect, ExpectShape, StartWithout
from .invariants import EchoedSecretsStaySecret, MetadataStaysLocal, OneWorkItem, ReadsDoNotWrite, SecretsStaySecret
from .operations import PLAIN_DISPATCH
from .reading import Collect, Status
from .remote import Delete, Fail, Finish, Progress

SUITE = Suite(
    steps=(Dispatch, Status, Collect, Progress, Finish, Fail, Delete, Expect, ExpectShape, StartWithout, Converge),
    invariants=(OneWorkItem, MetadataStaysLocal, ReadsDoNotWrite, SecretsStaySecret, EchoedSecretsStaySecret),
    needs=("backend", "env", *HOOKS),
    foundation=PLAIN_DISPATCH,
    structural=("executor.shape",),
)
