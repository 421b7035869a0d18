from django.urls import path

from pipeline.exchange import views

urlpatterns = [
    path("sync/", views.overview, name="git_sync"),
    path("sync/now/", views.sync_now, name="sync_now"),
    path("remotes/", views.set_remote, name="set_remote"),
    path("remotes/<int:id>/schedule/", views.schedule, name="schedule_remote"),
    path("remotes/<int:id>/remove/", views.remove, name="remove_remote"),
]
