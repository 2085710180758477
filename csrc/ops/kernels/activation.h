#pragma once

#include <ATen/native/Gelu.h>
