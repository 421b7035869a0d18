"""The real settings, pointed away from the developer's own data before anything can read it."""

import atexit
import gc
import os
import re
import shutil
import tempfile

from tests import databases

# As in `aim` itself. At the default of 700, collecting takes a tenth of the tests' time.
gc.set_threshold(50_000)

_scratch = tempfile.mkdtemp(prefix="aim-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ.update(HOME=_scratch, USERPROFILE=_scratch, AIM_HOME=f"{_scratch}/aim")
_ours = [name for name in os.environ if re.match("AIM_(?!TEST_|HOME$)", name)]
_clients = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "KIRO_HOME"]
_clients += ["PI_CODING_AGENT_DIR", "QWEN_HOME", "QWEN_RUNTIME_DIR", "VIBE_HOME"]
for _name in (*_ours, *_clients, "XDG_CONFIG_HOME"):
    os.environ.pop(_name, None)
# Without bytecode, each of the many processes that tests start would compile A.I.M. again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
if databases.SERVER:
    os.environ["DATABASE_URL"] = databases.SERVER

from aim_site.settings import *  # noqa: E402, F403

if os.environ.pop("DATABASE_URL", None):
    # It does not exist, so nothing can reach the server's own database by mistake.
    DATABASES["default"]["NAME"] = databases.new_name()  # noqa: F405
else:
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 2000  # noqa: F405

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
