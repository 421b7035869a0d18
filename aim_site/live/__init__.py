"""Live quarantine: keep a running Claude Code on its conversation's active context."""

from aim_site.live.plugin import plugin_files, plugin_settings

__all__ = ["plugin_files", "plugin_settings"]
