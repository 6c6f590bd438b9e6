from . import api, cli, metrics, openapi, settings, workspace_file
from .markdown import ROOT

PAGES = {"api": api, "workspace-file": workspace_file, "settings": settings, "cli": cli, "metrics": metrics}

for name, module in PAGES.items():
    (ROOT / f"docs/reference/{name}.md").write_text(module.page() + "\n", encoding="utf-8")
openapi.main()
