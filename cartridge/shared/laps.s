; Laps and the race clock. The including file gives an RTS nearby the name same_lap.

count_lap:                      ; the car has crossed the line forwards
        sep #$20
        inc lap
        lda lap
        dec
        cmp laps_done           ; crossing the line again after reversing over it earns nothing
        rep #$20
        bne same_lap
        lda laps_done
        asl
        adc laps_done
        tax
        store {lap_clocks,x}, clock
        poke {lap_clocks + 2,x}, clock + 2
        lda boosts
        cmp #3
        bcs :+
        inc boosts
:       inc laps_done
        lda laps_done
        cmp #LAPS
        bne same_lap
        lda #FINISHED
        jmp end_race

tick_clock:                     ; 0.015 s a frame, as one and two hundredths in turn
        sep #$28
        inc odd_frame
        lda odd_frame
        lsr
        lda clock + 2
        adc #1
        sta clock + 2
        lda clock + 1
        adc #0
        cmp #$60
        bcc :+
        lda #0
:       sta clock + 1
        lda clock
        adc #0
        sta clock
        rep #$28
        rts
