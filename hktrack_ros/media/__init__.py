"""Frames and labels from videos, folders and bags; image messages to arrays and back; geometry in metres; drawing."""
