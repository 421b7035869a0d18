from django.urls import path

from pipeline.views import memory, overview, waterfall

urlpatterns = [
    path("overview/", overview.overview, name="overview"),
    path("overview/count/", overview.count, name="count_overview"),
    path("overview/new/<slug:what>/", overview.learned, name="learned"),
    path("overview/<slug:figure>/", overview.counted, name="counted"),
    path("waterfall/", waterfall.waterfall, name="waterfall"),
    path("waterfall/<int:id>/run/", waterfall.run, name="run_stages"),
    path("waterfall/<int:id>/<slug:stage>/", waterfall.output, name="stage_output"),
    path("waterfall/items/<int:id>/", waterfall.item, name="item"),
    path("memory/", memory.memory, name="memory"),
    path("memory/<int:id>/knowledge-items/", memory.knowledge_items, name="knowledge_items"),
    path("memory/<int:id>/facts/", memory.add_fact, name="add_fact"),
    path("memory/facts/<int:id>/<slug:action>/", memory.act_on_fact, name="act_on_fact"),
    path("memory/changes/<int:id>/<slug:action>/", memory.act_on_change, name="act_on_change"),
    path("memory/commits/<int:id>/roll-back/", memory.roll_back, name="roll_back"),
]
