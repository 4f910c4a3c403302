"""What the tasks on detailed machines share. Each adds its devices and reward to a diagram."""
