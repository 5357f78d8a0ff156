"""The controller's copy of the cluster, kept current by watches."""
