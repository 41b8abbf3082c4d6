; Sines, and moving the car by fractions of a unit.

times_sine:                     ; A = A x sin(Y) x 127/256, signed
        sep #$20
        sta $211B
        xba
        sta $211B
        rep #$20
        tya
        clc
        adc #$80
        xba
        and #$FF
        tay
        poke $211C, {sine,y}
        lda $2135
        rts

times_minus_cosine:             ; the y part of a vector of length A at angle Y
        pha
        tya
        sec
        sbc #QUARTER_TURN
        tay
        pla
        bra times_sine

slide:                          ; moves the car by A/512 units at angle Y
        pha
        phy
        jsr times_sine
        jsr shift_x
        ply
        pla
        jsr times_minus_cosine
shift_y:                        ; by A/256 units, signed
        ldx #position_y - position_x
        bra :+
shift_x:
        ldx #0
:       clc
        adc fraction_x,x
        pha
        and #$FF
        sta fraction_x,x
        pla
        xba
        and #$FF
        eor #$80                ; with the subtraction, this extends the sign
        sec
        sbc #$80
        clc
        adc position_x,x
        sta position_x,x
        rts
