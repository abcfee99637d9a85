"""The learned path for strokes, masks and knowledge.

`features`, `sampling`, `statistics`, `classifiers`, `perceptron`, `tone` and `conditioning` take an
array namespace `xp`. The product calls them with NumPy and the training recipe with PyTorch, so the
network is trained on the evidence that it receives. They import nothing else from
segstudio, modify no array in place, and never branch on an array's values.
"""
