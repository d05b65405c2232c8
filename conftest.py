"""Makes `claims` importable from anywhere in the checkout. The plugin loads through its entry point."""

pytest_plugins = ["pytester"]
