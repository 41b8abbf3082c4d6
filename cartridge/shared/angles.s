; From our angles to F-Zero's, which take $C000 a turn.

three_quarters:
        lsr
        lsr
        sta scratch
        asl
        adc scratch
        rts
