<?php
// Waits in the way that its argument names, once it has read a line.

function nap()
{
    usleep(50000); // line of the nap
}

function callback()
{
    array_map(function ($_) { nap(); }, [1]);
}

function numbers()
{
    nap();
    yield 1;
}

function generator()
{
    foreach (numbers() as $_);
}

function fiber()
{
    (new Fiber('nap'))->start();
}

function descend($depth)
{
    $depth ? descend($depth - 1) : nap();
}

function deep()
{
    descend(100);
    descend(1000);
}

echo "ready\n";
fgets(STDIN); // line of the read
$argv[1]();
