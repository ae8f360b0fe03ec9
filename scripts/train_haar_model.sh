#!/usr/bin/env bash
# Train the bundled face-haar model from scratch: scripts/train_haar_model.sh DATA [OUTPUT]
# DATA holds the training sets that docs/face-model.md lists.
set -euo pipefail
data=${1:?give the folder that holds the training sets}

python -m facelab train --method cascade \
  --positives "$data/caltech_faces" "$data/wild_faces/boxes.txt" \
  --backgrounds "$data/backgrounds" "$data/train_non_face_scenes" \
  --window 24x24 --zoom 1.2 --rotation 16 --lighting 0.1 --near-misses --turn-backgrounds \
  --samples 80000 --negatives 60000 --effort 3 --memory 2048 \
  --stages 26 --detection-rate 0.9987 --false-positive-rate 0.65 \
  --output "${2:-facelab/models/face-haar.json}"
