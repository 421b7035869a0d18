from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path

from aim_site.accounts import views as accounts

admin.site.site_header = admin.site.site_title = "A.I.M. admin"

urlpatterns = [
    path("", include("conversations.urls")),
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("welcome/<str:token>/", accounts.welcome, name="welcome"),
    path("admin/", admin.site.urls),
]
