from django.urls import include, path

from conversations.views import (
    acting,
    folders,
    graveyard,
    handoff,
    listing,
    projects,
    reading,
    resuming,
    review,
    search,
)

conversation_urls = [
    path("", reading.conversation, name="conversation"),
    path("messages/", reading.window, name="window"),
    path("changes/", reading.changes, name="changes"),
    path("download/<slug:form>/", reading.download, name="download"),
    path("prune/", acting.prune, name="prune"),
    path("cut/", acting.cut_range, name="cut_range"),
    path("move/", projects.move, name="move"),
    path("resume/", resuming.resume, name="resume"),
    path("reincarnate/", handoff.reincarnate, name="reincarnate"),
    path("pulse/", handoff.pulse, name="pulse"),
    path("pulse/download/", handoff.pulse_file, name="pulse_file"),
    path("flight-recorder/", handoff.flight_recorder, name="flight_recorder"),
]

urlpatterns = [
    path("", listing.conversations, name="conversations"),
    path("uploads/", listing.upload, name="upload"),
    path("uploads/<uuid:id>/", listing.upload_progress, name="upload_progress"),
    path("demo/", listing.demo, name="demo"),
    path("conversations/<int:id>/", include(conversation_urls)),
    path("messages/<int:id>/blocks/<int:index>/", reading.block, name="block"),
    path("spans/<int:id>/adjust/", acting.adjust, name="adjust"),
    path("spans/<int:id>/<slug:action>/", acting.act, name="act"),
    path("copies/<int:id>/", resuming.copy, name="copy"),
    path("copies/<int:id>/download/", resuming.copy_file, name="copy_file"),
    path("review/", review.review, name="review"),
    path("graveyard/", graveyard.graveyard, name="graveyard"),
    path("graveyard/<int:id>/", graveyard.entry, name="entry"),
    path("graveyard/<int:id>/restore/", acting.restore, name="restore"),
    path("search/", search.search, name="search"),
    path("projects/", projects.projects, name="projects"),
    path("projects/merge/", projects.merge, name="merge"),
    path("projects/<int:id>/mode/", projects.mode, name="mode"),
    path("projects/<int:id>/detect/", projects.detect, name="detect"),
    path("folders/", folders.folders, name="folders"),
    path("folders/watch/", folders.watch, name="watch"),
    path("folders/<int:id>/unwatch/", folders.unwatch, name="unwatch"),
]
