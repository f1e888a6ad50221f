/* Ranges that NVTX's payload extension begins or ends, through its own headers. It prints the
 * levels that the pops return. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdio.h>

#define NAMED(text)                                                   \
    (&(nvtxEventAttributes_t){.version = NVTX_VERSION,                \
                              .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,  \
                              .messageType = NVTX_MESSAGE_TYPE_ASCII, \
                              .message.ascii = (text)})

int main(void)
{
    nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL");
    int rank = 0;
    nvtxPayloadData_t data = {1 << 24, sizeof rank, &rank};

    for (int i = 0; i < 3; i++) { /* as NCCL does */
        nvtxDomainRangePushEx(nccl, NAMED("ncclCommInitRank"));
        printf("%d ", nvtxRangePopPayload(nccl, &data, 1));
    }
    nvtxRangePushA("outer");
    nvtxRangePushPayload(NULL, &data, 1);
    printf("%d ", nvtxRangePop());
    printf("%d\n", nvtxRangePopPayload(NULL, &data, 1));
    nvtxRangeEndPayload(nccl, nvtxDomainRangeStartEx(nccl, NAMED("started")), &data, 1);
    nvtxDomainRangeEnd(nccl, nvtxRangeStartPayload(nccl, &data, 1));
    nvtxMarkPayload(nccl, &data, 1);
    return !nvtxDomainIsEnabled(nccl);
}
