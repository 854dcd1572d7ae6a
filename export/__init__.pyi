from .casadi_function import to_casadi as to_casadi
from .files import to_c as to_c
from .files import to_file as to_file
from .files import to_fmu as to_fmu
from .files import to_onnx as to_onnx
from .parity import check_parity as check_parity
from .report import ParityError as ParityError
from .report import ParityReport as ParityReport
