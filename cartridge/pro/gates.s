; Checkpoints, the finish line and being set back. Nothing ties the checkpoint to the lap.

CRAFT_WAIT_FRAMES = 90
CRAFT_UNITS       = 4           ; a frame, each way

; The direction that a gate faces, by compass point.
compass_x: .word 0, 1, 1, 1, 0, .loword(-1), .loword(-1), .loword(-1)
compass_y: .word .loword(-1), .loword(-1), 0, 1, 1, 1, 0, .loword(-1)

entry_of:                       ; checkpoint A, on the car's side of any fork: Y = its entry, X = 2Y
        tay
        lda on_branch
        beq :+
        lda gate_flags,y
        bit #ON_FORK
        beq :+
        tya
        sec
        sbc fork_first
        clc
        adc branch_first
        tay
:       tya
        asl
        tax
        rts

.macro along_compass position, table, compass   ; A = the car's offset from entry X, times -1, 0 or 1
        lda compass,y
        beq :+
        lda position
        sec
        sbc table,x
        pha
        lda compass,y
        asl
        pla
        bcc :+
        negate
:
.endmacro

beyond:                         ; negative if the car is short of the gate of checkpoint A
        jsr entry_of
        lda gate_flags,y
        and #7
        asl
        tay
        along_compass position_x, checkpoints_x, compass_x
        sta scratch
        along_compass position_y, checkpoints_y, compass_y
        clc
        adc scratch
        rts

follow_gates:
        count_down flicker_frames, :+
:       count_down news_frames, :+
:       lda checkpoint
        jsr entry_of
        store road_angle, {directions,x}
        sec
        sbc travel
        jsr magnitude
        cmp #45 * DEGREE
        bcs :+
        stz going_back
:       cmp #135 * DEGREE
        bcc :+
        sta going_back
:       lda line_side           ; away from the line, the two tests take alternate frames
        bne :+
        lda frame_count
        lsr
        bcs @forward
        bra @backward
:       lda going_back
        bne @backward
@forward:
        lda checkpoint
        jsr beyond
        bmi @done
        lda checkpoint
        inc checkpoint
        cmp course_last
        bne @done
        stz checkpoint
@done:  rts
@backward:
        point_at_previous_gate
        pha
        jsr beyond
        asl
        pla
        bcc @done
        sta checkpoint
        rts

cross_line:                     ; by position alone: the middle of one block of x, in two blocks of y
        ldy line_side
        stz line_side
        sep #$20
        lda position_y + 1
        sec
        sbc line_block + 1
        cmp #2
        bcs :+
        lda position_x + 1
        cmp line_block
        bne :+
        lda position_x
        asl
        lda #1
        adc #0
        sta line_side
:       rep #$20
        tya
        eor line_side
        cmp #3
        bne same_lap
        store flicker_frames, #2        ; F-Zero's wrong-way flag flickers here
        dey
        beq :+
        sep #$20
        dec lap
        rep #$20
same_lap:
        rts
:       lda laps_done
        pha
        jsr count_lap
        pla
        cmp laps_done
        beq same_lap
        store news_frames, #90
        rts

.include "shared/laps.s"

set_back:
        store checkpoint, set_back_to
        store carried, #CRAFT_WAIT_FRAMES
        stz on_branch
        stz speed
        stz stage
        stz boost_frames
        rts

approach:                       ; moves the coordinate at position_x + Y towards A, and counts it in scratch
        sec
        sbc position_x,y
        beq @done
        inc scratch
        pha
        jsr magnitude
        cmp #CRAFT_UNITS
        bcc :+
        lda #CRAFT_UNITS
:       plx
        bpl :+
        negate
:       add_to {position_x,y}
@done:  rts

carry_back:                     ; the craft arrives, and flies the car to its checkpoint
        dec
        beq :+
        sta carried
        rts
:       stz scratch
        lda checkpoint
        jsr entry_of
        lda directions,x
        sta nose
        sta travel
        lda checkpoints_y,x
        pha
        lda checkpoints_x,x
        ldy #0
        jsr approach
        pla
        ldy #position_y - position_x
        jsr approach
        lda scratch
        bne :+
        stz carried
:       rts
