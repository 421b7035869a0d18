from django.contrib import admin
from django_q import admin as _registers_its_pages  # noqa: F401
from django_q.models import Failure, OrmQ, Schedule, Success

# Whoever may add a schedule can run any importable function.
admin.site.unregister(
    [model for model in (Failure, OrmQ, Schedule, Success) if admin.site.is_registered(model)]
)
