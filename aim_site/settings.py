"""One settings module, driven by the environment variables in docs/deployment.md."""

import os
import warnings
from pathlib import Path
from typing import Any

from aim_site import environment
from aim_site.database import database_settings
from aim_site.home import prepare_home

AIM_HOME, SECRET_KEY = prepare_home()

DEBUG = environment.flag("AIM_DEBUG")
AIM_BIND = environment.bind_address()
# Seconds of silence after which a worker counts as dead.
AIM_WORKER_PATIENCE = environment.seconds("AIM_WORKER_PATIENCE", 60, least=1)

# An https address is all that a server behind a TLS proxy needs: the rest follows from it.
AIM_PUBLIC_URL = environment.public_url()
_tls = AIM_PUBLIC_URL.startswith("https:")
ALLOWED_HOSTS = environment.allowed_hosts(AIM_PUBLIC_URL)
CSRF_TRUSTED_ORIGINS = environment.trusted_origins(AIM_PUBLIC_URL)
SECURE_PROXY_SSL_HEADER = environment.proxy_header(_tls)
SECURE_SSL_REDIRECT = _tls
SECURE_SSL_HOST = AIM_PUBLIC_URL.removeprefix("https://") if _tls else None
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = environment.flag("AIM_SECURE_COOKIES", _tls)
SECURE_HSTS_SECONDS = environment.hsts_seconds(_tls)
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = environment.flag("AIM_HSTS_SUBDOMAINS", True)

INSTALLED_APPS = [
    "django.contrib.admin",
    # Before Django's auth, so that its `changepassword` command is the one that runs.
    "aim_site.accounts",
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
    "pipeline.exchange",
    "aim_site.hooks",
]

MIDDLEWARE = [
    "aim_site.serve.middleware.health",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "aim_site.serve.middleware.private_pages",
    "aim_site.serve.middleware.local_time",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "aim_site.serve.middleware.LoginRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "aim_site.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
# For the local times in some transcripts. Django overwrites TZ, for child processes too.
AIM_LOCAL_ZONE = os.environ.setdefault("AIM_LOCAL_ZONE", os.environ.get("TZ", ""))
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
                "aim_site.accounts.resets.for_templates",
                "aim_site.worker.heartbeat.for_templates",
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

# Our own worker (aim_site/worker/) runs the tasks. It ignores `retry`, but django-q2 requires a
# value above `timeout`.
Q_CLUSTER: dict[str, Any] = {
    "name": "aim",
    "orm": "default",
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
    "formatters": {"secretless": {"class": "aim_site.errors.logs.SecretlessFormatter"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "level": "WARNING", "formatter": "secretless"}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
