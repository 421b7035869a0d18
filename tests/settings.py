"""The real settings, pointed away from the developer's own data before anything can read it."""

import atexit
import os
import shutil
import tempfile

_scratch = tempfile.mkdtemp(prefix="aim-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ.update(HOME=_scratch, USERPROFILE=_scratch, AIM_HOME=f"{_scratch}/aim")
for _name in ("DATABASE_URL", "AIM_DEBUG", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
    os.environ.pop(_name, None)

from aim_site.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
