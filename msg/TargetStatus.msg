# One target on one frame.

string INITIALIZING="initializing"  # first-frame training, or catching up with the camera
string TRACKING="tracking"
string UNCERTAIN="uncertain"        # coasting on the prediction, learning nothing
string LOST="lost"                  # searching the whole frame

string id
string label                    # the class that the detector or the request gave; may be empty
string state
float64 confidence              # from appearance alone, 0 to 1
vision_msgs/BoundingBox2D bbox  # in pixels; only a best guess unless the state is TRACKING
float64 velocity_x              # pixels per second, to the right
float64 velocity_y              # pixels per second, down

# NaN unless the state is TRACKING and the camera is calibrated. The signs are those of a yaw and a tilt that
# would centre the target.
float64 azimuth                 # radians, positive to the left of the optical axis
float64 elevation               # radians, positive above it
float64 range                   # metres from the camera; also NaN without depth or a target height
