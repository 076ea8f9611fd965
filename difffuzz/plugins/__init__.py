"""The public way to declare an op or a library, in a plug-in. docs/plugins.md teaches it."""
