; Writing to the rows of text above the horizon.

copy_string:                    ; from address X to cell Y
        peek {0,x}
        beq copy_done
        poke {text,y}, {0,x}
        inx
        iny
        bra copy_string
copy_done:
        rts

two_digits:                     ; skips a cell, then writes the BCD byte in A
        iny
        pha
        .repeat 4
        lsr
        .endrepeat
        jsr digit
        pla
digit:  and #$0F
        ora #'0'
        sep #$20
        sta text,y
        rep #$20
        iny
        rts
