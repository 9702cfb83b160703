// Libraries say in a kernel's name what it computes with.
#include "hardware/roofline.h"

// Tensile's names have the types after the two matrices' indexes, as in Cijk_Ailk_Bljk_BBS_BH.
static enum gw_element tensile_element(const char *kernel)
{
    const char *types = strlen(kernel) > strlen("Cijk_Ailk_Bljk_") ? kernel + strlen("Cijk_Ailk_Bljk_") : "";

    return gw_starts_with_any(types, "F8|B8") ? GW_FLOAT8
           : *types == 'B' || *types == 'H'   ? GW_FLOAT16
           : *types == 'S'                    ? GW_FLOAT32
           : *types == 'D'                    ? GW_FLOAT64
                                              : GW_NO_ELEMENT;
}

// The narrowest comes first, since such kernels name their wider accumulator too.
enum gw_element gw_element_in_name(const char *kernel)
{
    static const struct {
        const char *parts;
        enum gw_element element;
    } signs[] = {
        {"e4m3|e5m2|E4m3|fp8|Float8|int8|i8i8|OpaqueType<1", GW_FLOAT8},
        {"f16|F16|fp16|Float16|float16|Half|half|_h884|_h1688|_h16816|hgemm|OpaqueType<2", GW_FLOAT16},
        {"f64|dgemm|OpaqueType<8", GW_FLOAT64},
        {"f32|fp32|sgemm|scudnn|s1688gemm|s1688fprop|s1688dgrad|s1688wgrad|<float|OpaqueType<4", GW_FLOAT32},
    };

    for (size_t i = 0; i < GW_COUNT_OF(signs) && !gw_starts_with(kernel, "Cijk_"); i++) {
        if (gw_contains_any(kernel, signs[i].parts)) {
            return signs[i].element;
        }
    }
    return gw_starts_with(kernel, "Cijk_") ? tensile_element(kernel) : GW_NO_ELEMENT;
}

bool gw_names_tf32(const char *kernel)
{
    return gw_contains_any(kernel, "tf32|TF32|xf32|s1688|tensorop|_S_MX_");
}
