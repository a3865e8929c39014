# shellcheck shell=bash disable=SC1091
# Source this in bash after `./run.sh build`: it gives the shell `hktrack`, rclpy and the built node.
hktrack_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
. "$hktrack_root/.venv/bin/activate"
export AMENT_PREFIX_PATH=$VIRTUAL_ENV CMAKE_PREFIX_PATH=$VIRTUAL_ENV
# The ROS wheels set the library path once per process tree, by starting Python again.
unset _ROS_WHEELS_BOOTSTRAP_COMPLETE
if [ -f "$hktrack_root/install/local_setup.bash" ]; then
  . "$hktrack_root/install/local_setup.bash"
fi
unset hktrack_root
