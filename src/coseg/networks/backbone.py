from coseg.networks.dinov2 import Backbone as Backbone

Backbone.variant = "tmp"
Backbone.side_for = lambda self, n: 14 * n
