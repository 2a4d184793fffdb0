"""Edits YAML text in place, in the file's own layout. It knows nothing of dbt."""

from toolkit.writeback.yaml_text.patch import patch_text
from toolkit.writeback.yaml_text.style import OneLine, Style
from toolkit.writeback.yaml_text.tree import Node, parse_tree, shared_ids

__all__ = ["Node", "OneLine", "Style", "parse_tree", "patch_text", "shared_ids"]
