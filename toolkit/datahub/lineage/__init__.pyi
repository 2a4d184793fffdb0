from .aspects import ASPECTS as ASPECTS
from .aspects import column_of as column_of
from .aspects import from_aspects as from_aspects
from .aspects import plain_path as plain_path
from .aspects import read_hub as read_hub
from .metadata_file import read_file as read_file
