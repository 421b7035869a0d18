"""One settings module, driven by the environment variables in docs/commands.md."""

import os
import warnings
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from aim_site.database import database_settings
from aim_site.home import prepare_home

AIM_HOME, SECRET_KEY = prepare_home()

_debug = os.environ.get("AIM_DEBUG", "0")
if _debug not in ("", "0", "1"):
    raise ImproperlyConfigured(f"AIM_DEBUG must be 0 or 1, not {_debug!r}.")
DEBUG = _debug == "1"
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "django_q",
    "conversations",
    "pipeline",
    "pipeline.engrams",
    "aim_site.accounts",
    "aim_site.hooks",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "aim_site.middleware.private_pages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "aim_site.middleware.LoginRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "aim_site.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

DATABASES = {"default": database_settings(AIM_HOME)}

# A wheel carries templates and static files inside the package; a checkout has them at its root.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "conversations.templatetags.aim",
                "django.contrib.humanize.templatetags.humanize",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
# WhiteNoise's iterators are synchronous, which is harmless for files this small.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "conversations"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
# Cookies ignore the port, and developers run other Django sites on this host.
SESSION_COOKIE_NAME = "aim_session"
CSRF_COOKIE_NAME = "aim_csrf"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
DATA_UPLOAD_MAX_NUMBER_FILES = 1000

# `retry` must stay well above `timeout`, or a slow task is handed out twice.
Q_CLUSTER = {
    "name": "aim",
    "orm": "default",
    "workers": 1,
    "queue_limit": 1,
    "poll": 2,
    "timeout": 3600,
    "retry": 4 * 3600,
    "max_attempts": 1,
    "ack_failures": True,
    "catch_up": False,
    "save_limit": -1,
    "log_level": "WARNING",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler", "level": "WARNING"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
