# The default tracker for small boards: a search area of 2.7 target sizes in place of 3.3.
/**:
  ros__parameters:
    tracker: fusion
    crop_size: 128
