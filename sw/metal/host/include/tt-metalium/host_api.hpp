// The whole of the host API. Each other path that a host program includes is generated, and leads here.
#pragma once

#include <dojix/bfloat16.hpp>
#include <dojix/buffer.hpp>
#include <dojix/circular_buffer.hpp>
#include <dojix/command_queue.hpp>
#include <dojix/cores.hpp>
#include <dojix/device.hpp>
#include <dojix/direct_access.hpp>
#include <dojix/errors.hpp>
#include <dojix/mesh_buffer.hpp>
#include <dojix/mesh_coordinates.hpp>
#include <dojix/mesh_device.hpp>
#include <dojix/program.hpp>
#include <dojix/tiles.hpp>
#include <dojix/types.hpp>
#include <dojix/work_split.hpp>
