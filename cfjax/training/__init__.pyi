from .loop import Trained as Trained
from .loop import train as train
from .update import TrainState as TrainState
from .update import init_state as init_state
from .update import run_steps as run_steps
from .update import step as step
