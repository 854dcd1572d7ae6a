from .card import Card as Card
from .card import Limits as Limits
from .config import Config as Config
from .errors import SympzooError as SympzooError
from .model import Model as Model
from .pair import Drive as Drive
from .pair import Pair as Pair
from .weights import Draw as Draw
