from .choices import load_choices as load_choices
from .inputs import Workspace as Workspace
from .inputs import open_workspace as open_workspace
from .settings import SETTINGS_FILE as SETTINGS_FILE
from .settings import DbtProfile as DbtProfile
from .settings import Settings as Settings
from .settings import read_settings as read_settings
from .settings import without_secrets as without_secrets
