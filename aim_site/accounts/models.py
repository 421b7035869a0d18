from django.conf import settings
from django.db import models


class Installation(models.Model):
    """The one row that says whose account the `aim` command acts as."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    owner = models.OneToOneField(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_installation")]

    def __str__(self) -> str:
        return "This installation"
