// LeetGPU once supplied this header, and files written for it still include it.
#pragma once
