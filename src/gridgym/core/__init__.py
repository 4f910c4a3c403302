"""What every family of tasks stands on. Nothing here knows of a grid."""
