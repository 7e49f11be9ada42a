#include "emulator/first_fault.h"

#include <string.h>

#include "isa/address.h"

void first_fault_load(const Instruction *instruction, const Lanes *lanes, const RegisterFile *file,
                      MemoryCall read) {
    unsigned size = instruction->memory.size, byte = 0;
    uint64_t address = untagged_address(lanes_start(&instruction->memory, lanes, file)),
             sign = (uint64_t)lanes->is_signed << (8 * size - 1);
    uint8_t *vector = register_bytes(file, instruction->writes[0]), *ffr = register_bytes(file, REGISTER_FFR);
    memset(vector, 0, file->vector_bytes);
    for (; byte < file->vector_bytes; byte += lanes->width, address += size) {
        uint64_t value = 0;
        if (lane_is_active(lanes, file, byte / lanes->width) && read(file->engine, address, &value, size))
            break;
        value = (value ^ sign) - sign;
        memcpy(vector + byte, &value, lanes->width);
    }
    for (; byte < file->vector_bytes; byte++)
        ffr[byte / 8] &= ~(1 << byte % 8);
}
