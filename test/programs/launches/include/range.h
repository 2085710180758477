#pragma once

struct Range {
  int first, last;
};
