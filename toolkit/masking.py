"""Finds passwords and tokens in URLs and in code, so that they reach no file or report."""

import ast
import os
import re
from collections.abc import Iterable, Iterator

MASK = "***"
# Part of the name of a variable, an argument or a setting that holds a secret.
_SECRET_WORD = (
    r"(?i:pass(?:word|wd|phrase|code)|secret|token(?!i[sz])|credential|pwd|odbc_connect"
    r"|(?:api|access|private)_?key|(?<![a-z])pw(?![a-z])|_pass\b)|\bPASS\b"
)
_NAME = rf"(?P<name>[\w-]*?(?:{_SECRET_WORD})\w*)"
# A user's name can be an email address. The password runs to the last @, since people type one
# with an @ or a / in it.
_URL_PASSWORD = re.compile(r"://[^:/\s'\"]*:(?P<secret>[^\s'\"]+)@")
_PORT_AND_PARAMETERS = re.compile(r"\d+(/[^?]*)?\?")
_URL_PARAMETER = re.compile(rf"[?&]{_NAME}=(?P<secret>[^&\s'\"]+)")
_VALUE = r"(?P<quote>['\"])?(?P<secret>(?(quote)[^'\"\n]+|[^\s'\";&]+))"
_IN_TEXT = [
    # NAME=value and NAME: value, as in a shell, YAML, a comment or a connection string.
    re.compile(rf"{_NAME}['\"]?\]? *[=:] *{_VALUE}"),
    re.compile(rf"(?:--|env ){_NAME} +{_VALUE}"),
    re.compile(rf"\bBearer +{_VALUE}"),
    # A JSON web token, as DataHub issues them, whatever it is called.
    re.compile(r"(?P<secret>\beyJ[\w-]+\.[\w-]+\.[\w-]*)"),
]
# Shorter values in the environment are switches, such as USE_TOKEN=1.
_MIN_SECRET_IN_ENVIRONMENT = 6
# The shell's own variables for the working folder, which only look like a password's name.
_NOT_SECRET = ("PWD", "OLDPWD")


def secrets_in_url(url: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each secret in a URL: its name, and a match whose group `secret` is its value."""
    # An @ among the parameters, as in ?user=a@b, ends a password only if no earlier one does.
    before_parameters = re.split(r"\?\w+=", url)[0]
    match = _URL_PASSWORD.search(before_parameters) or _URL_PASSWORD.search(url)
    if match and not _PORT_AND_PARAMETERS.match(match["secret"]):
        yield "password", match
    yield from ((match["name"], match) for match in _URL_PARAMETER.finditer(url))


def secrets_in_text(text: str) -> set[str]:
    """The passwords and tokens in prose, a shell command or a configuration."""
    urls = re.findall(r"://[^\s'\"]+", text)
    matches = [match for url in urls for _, match in secrets_in_url(url)]
    matches += [match for pattern in _IN_TEXT for match in pattern.finditer(text)]
    return {match["secret"] for match in matches if not is_variable(match["secret"])}


def secrets_in_code(cell: str) -> set[str]:
    """The passwords and tokens that someone has typed into a notebook's code cell."""
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        # This turns magics and shell commands into calls with their text as a string.
        tree = ast.parse(TransformerManager().transform_cell(cell))
    except (SyntaxError, ValueError):
        return secrets_in_text(cell)
    comments = re.findall(r"(?:^|\s)#.*", cell)
    secrets = secrets_in_text("\n".join([*comments, *_strings_in(tree)]))
    for name, value in _named_values(tree):
        if _is_secret_name(name):
            secrets.update(text for text in _strings_in(value) if not _is_secret_variable(text))
    return secrets - {""}


def _named_values(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each expression that the code gives a name to, with that name."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                yield from zip(map(ast.unparse, targets), values, strict=False)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                yield ast.unparse(target), value
            case ast.keyword(str(name), value):
                yield name, value
            case ast.Dict(keys, values):
                yield from ((ast.unparse(k), v) for k, v in zip(keys, values, strict=True) if k)
            case ast.Call(ast.Attribute(attr="connect") | ast.Name("connect"), [_, token, *_]):
                yield "token", token
            # As in os.environ.setdefault("A_TOKEN", "...").
            case ast.Call(_, [ast.Constant(str(name)), value]) if name.isidentifier():
                yield name, value


def _strings_in(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def _is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_WORD, name))


def _is_secret_variable(text: str) -> bool:
    """Whether a string names where a secret is kept, as in os.environ["A_TOKEN"]."""
    return is_variable(text) or (bool(re.fullmatch("[A-Z_]+", text)) and _is_secret_name(text))


def secrets_in_environment() -> set[str]:
    """The values of variables that are named like secrets, and the secrets in any URLs."""
    secrets = set()
    for name, value in os.environ.items():
        secrets |= {match["secret"] for _, match in secrets_in_url(value)}
        if _is_secret_name(name) and name not in _NOT_SECRET:
            secrets.add(value)
    return {secret for secret in secrets if len(secret) >= _MIN_SECRET_IN_ENVIRONMENT}


def is_variable(text: str) -> bool:
    """Whether the text is a `${VARIABLE}`, which names a secret without giving it away."""
    return bool(re.fullmatch(r"\$\{\w+\}", text))


def mask(text: str, secrets: Iterable[str]) -> str:
    """The text with each secret replaced, the longest first so that no part of one is left."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
