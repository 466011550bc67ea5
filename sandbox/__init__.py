"""Code that runs inside the farm's containers. The controller imports only `protocol`."""
