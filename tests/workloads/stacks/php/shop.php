<?php
// A page that waits and computes. It answers with the time that it waited.
namespace Shop;

class Cart
{
    public int $sum;

    public function total(): int
    {
        $start = hrtime(true);
        usleep(20000); // line of the wait
        $waited = hrtime(true) - $start;
        for ($i = 0, $sum = 0; $i < 12000000; $i++) { $sum = $sum * 3 % 1001 + $i; } // line of the work
        $this->sum = $sum;
        return $waited;
    }
}

echo 'waited_ns ', (new Cart())->total(), "\n";
