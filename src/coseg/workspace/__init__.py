"""The output folder, and every format that coseg stores."""
