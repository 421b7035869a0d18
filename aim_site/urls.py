from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path

from aim_site.accounts import views as accounts
from aim_site.mcp_server.views import endpoint

admin.site.site_header = admin.site.site_title = "A.I.M. admin"
handler400, handler500 = "aim_site.errors.bad_request", "aim_site.errors.server_error"

urlpatterns = [
    path("", include("conversations.urls")),
    path("", include("pipeline.urls")),
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("welcome/<str:token>/", accounts.welcome, name="welcome"),
    path("tokens/", accounts.tokens, name="tokens"),
    path("tokens/<int:id>/revoke/", accounts.revoke, name="revoke_token"),
    path("mcp", endpoint, name="mcp"),
    path("admin/", admin.site.urls),
]
