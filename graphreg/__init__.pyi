from . import penalties as penalties, scm as scm
from .analysis.checking.check import check as check
from .analysis.evaluation.evaluate import evaluate as evaluate
from .analysis.evaluation.report import write_report as write_report
from .analysis.inference.infer import infer_graphs as infer_graphs
from .analysis.proposal.propose import propose_graph as propose_graph
from .data.cutting import row_weights as row_weights
from .data.tables.options import ReadOptions as ReadOptions
from .editor.widget import edit as edit
from .errors import (
    DataError as DataError,
    DataWarning as DataWarning,
    GraphFileError as GraphFileError,
    GraphregError as GraphregError,
    GraphregWarning as GraphregWarning,
    GraphWarning as GraphWarning,
    ModelWarning as ModelWarning,
    ObjectiveError as ObjectiveError,
)
from .estimators import (
    GraphRegClassifier as GraphRegClassifier,
    GraphRegRegressor as GraphRegRegressor,
    load_model as load_model,
)
from .graph.causal_graph import CausalGraph as CausalGraph
from .graph.formats.graph_files import (
    dump_graph as dump_graph,
    load_graph as load_graph,
    load_graphs as load_graphs,
    parse_graph as parse_graph,
    save_graph as save_graph,
)
from .graph.formats.networkx_graphs import from_networkx as from_networkx, to_networkx as to_networkx
from .graph.nodes import Node as Node, Role as Role
from .graph.unsure import Unsure as Unsure
from .objective.completions import derive as derive
from .objective.objective import Objective as Objective
from .objective.partitions import Partition as Partition
from .objective.parts import Constraint as Constraint
from .penalties import AutoPenalty as AutoPenalty, InvariancePenalty as InvariancePenalty
from .population import partition as partition
from .render.drawing.views import draw as draw, to_graphviz as to_graphviz
from .scm import SCM as SCM, load_scm as load_scm, random_scm as random_scm, verify as verify
from .scm.files.pgmpy_models import from_pgmpy as from_pgmpy, to_pgmpy as to_pgmpy
from .transformer import GraphRegTransformer as GraphRegTransformer

__version__: str
