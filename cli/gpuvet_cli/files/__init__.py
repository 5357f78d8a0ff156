"""The manifests that a user gives: finding them, looking one up, and filling in their placeholders."""
