; The car's sprite, and the text above the horizon.

place_car:
        ldx #$3000              ; level, in front of the ground
        lda held
        bit #PAD_LEFT | PAD_L
        beq :+
        ldx #$3004
:       bit #PAD_RIGHT | PAD_R
        beq :+
        ldx #$3008
:       txa
        ldy power
        bpl :+
        lda #$300C
        bra :++
:       ldy flash_frames
        beq :+
        ora #$0200              ; the pale palette
:       pha
        stz $2102
        lda #(CAR_ROW - 20) << 8 | (128 - 16)
        latch $2104
        pla
        latch $2104
        rts

write_text:
        clear text, text + 192
        lda scene               ; with race_step as its high byte
        cmp #$0202
        bcs @race
        cmp #3
        beq @race
        print logo, 1, 10
        lda scene
        bne :+
        print push_start, 3, 11
        rts
:       dec
        bne :+
        print buttons, 3, 1
        rts
:       print course_name, 3, 9
        rts
@race:  write_panel
        ldx #wrecked
        lda power
        bmi @say
        say_if ending, finish
        say_if timer, ready
        ldx #reverse
        lda wrong_way
        beq copy_done
@say:   ldy #3 * 32 + 12
.include "shared/text.s"         ; runs on into copy_string

logo:           .asciiz "HOTLAP RACER"
push_start:     .asciiz "PUSH START"
buttons:        .asciiz "B GO  Y BRAKE  A JET  L/R LEAN"
panel:          .byte "----------  LAP 1/5    0'00", '"', "00", 0
ready:          .asciiz " READY"
reverse:        .asciiz "REVERSE"
finish:         .asciiz " FINISH"
wrecked:        .asciiz "WRECKED"
