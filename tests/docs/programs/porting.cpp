// The blocks of docs/porting.md make one program.
#include "porting_1.inc"
#include "porting_2.inc"
#include "porting_3.inc"
#include "porting_4.inc"
#include "porting_5.inc"
