// What the manual's samples take for granted.
#pragma once

#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

#include <cub/device/device_reduce.cuh>
#include <iostream>
#include <vector>
#include <warmpool/warmpool.hpp>

extern warmpool::Pool pool;
extern cudaStream_t stream, other;
extern cudaEvent_t allocated;
extern cudaGraph_t graph;
extern std::size_t bytes, frame_bytes;
extern int n, batch, grid, block, threads;
extern float *in, *out, *keys, *data, *output, *silence;
extern float2 *echoes, *spectra;
extern void* on_device;

struct Tile {
  void* on_device;
  void* pixels;
  std::size_t bytes;
};
extern std::vector<Tile> tiles;

struct Cache {
  bool evict(std::size_t bytes);
};
extern Cache cache;

std::vector<float> read_frame();
void receive(float* samples);
void load_configuration();
void run_frame(float* samples, cudaStream_t stream);

__global__ void process(void*) {}
__global__ void compress() {}
template <typename T>
__global__ void detect() {}
__global__ void kernel(float*, float*) {}
__global__ void kernel(void*, std::size_t) {}
