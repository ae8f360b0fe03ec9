from facelab.cli import launch

launch()
