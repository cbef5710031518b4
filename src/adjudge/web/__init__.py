"""The review app: routes that call `api.review` and render with `report.html`."""
