from .nodes import Node as Node
from .nodes import Nodes as Nodes
from .trace import Tracer as Tracer
